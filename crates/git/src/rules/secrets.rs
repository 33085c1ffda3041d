//! Files that are likely to hold secrets.

use std::path::Path;

/// One of these among the parts of its name makes a `.env` a pattern to copy.
const EXAMPLES: [&str; 9] =
    ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];

/// A file such as `.env.ts` is code that reads the environment.
const CODE_EXTENSIONS: [&str; 6] = ["js", "mjs", "cjs", "ts", "py", "md"];

const KEY_NAMES: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_EXTENSIONS: [&str; 4] = ["p12", "pfx", "ppk", "jks"];

/// The least that a key's body has of base64 in one piece.
const KEY_LINE_MIN: usize = 40;

pub fn is_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    let is_env = extension == "env"
        || [".env.", ".env-", ".env_"].iter().any(|prefix| name.starts_with(prefix));
    let is_example = name.split(['.', '-', '_']).any(|part| EXAMPLES.contains(&part));
    (is_env && !is_example && !CODE_EXTENSIONS.contains(&extension))
        || KEY_NAMES.contains(&name.as_str())
        || KEY_EXTENSIONS.contains(&extension)
}

/// Counts PEM, OpenSSH and PGP private keys. Code that only mentions their header has none.
pub fn count_private_keys(contents: &[u8]) -> usize {
    let text = String::from_utf8_lossy(contents);
    let is_key = |block: &&str| {
        let Some((label, rest)) = block.split_once("-----") else { return false };
        let Some((body, _)) = rest.split_once("-----END ") else { return false };
        let mut runs = body.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '/'));
        label.contains("PRIVATE KEY") && runs.any(|run| run.len() >= KEY_LINE_MIN)
    };
    text.split("-----BEGIN ").skip(1).filter(is_key).count()
}
