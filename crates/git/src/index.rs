//! The entries of an index.

use std::ffi::OsStr;
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use twox_hash::XxHash64;

use crate::git;
use crate::objects::{GITLINK, Object};

/// The output of `ls-files --stage`, which is parsed only where it is needed.
pub struct Index(pub Vec<u8>);

pub struct IndexEntry<'a> {
    pub path: &'a Path,
    pub stage: u8,
    header: &'a [u8],
}

impl Index {
    pub fn entries(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        git::fields(&self.0).filter_map(|line| {
            let (header, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            let path = Path::new(OsStr::from_bytes(&path[1..]));
            Some(IndexEntry { path, stage: header.last()? - b'0', header })
        })
    }

    pub fn gitlinks(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        self.entries().filter(|entry| entry.header.starts_with(GITLINK.as_bytes()))
    }

    fn attribute_files(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        self.entries()
            .filter(|entry| entry.path.as_os_str().as_bytes().ends_with(b".gitattributes"))
    }

    pub fn hash_of_attributes(&self) -> String {
        let mut hasher = XxHash64::default();
        for entry in self.attribute_files() {
            hasher.write(entry.header);
            hasher.write(entry.path.as_os_str().as_bytes());
        }
        hasher.finish().to_string()
    }
}

impl IndexEntry<'_> {
    pub fn object(&self) -> Object {
        let header = git::text(self.header);
        let mut parts = header.split(' ').map(String::from);
        Object { mode: parts.next().unwrap_or_default(), id: parts.next().unwrap_or_default() }
    }
}
