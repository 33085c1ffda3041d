//! The checkboxes of a plan. Whether a task is done is the daemon's to say, so a tick is no change.

use similar::{Algorithm, DiffTag, capture_diff_slices};

const STATES: &[u8] = b" xX-~/!?";

/// Where the state of each box is in a line.
fn boxes(line: &[u8]) -> Vec<usize> {
    let is_box = |&at: &usize| {
        line[at - 1] == b'['
            && STATES.contains(&line[at])
            && line[at + 1] == b']'
            && matches!(line[at - 2], b' ' | b'\t' | b'|')
            && line.get(at + 2) != Some(&b'(')
    };
    (2..line.len().saturating_sub(1)).filter(is_box).collect()
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Empties every box.
pub fn clear(text: &[u8]) -> Vec<u8> {
    let mut cleared = text.to_vec();
    for at in boxes(text) {
        cleared[at] = b' ';
    }
    cleared
}

/// The new text, with each box as it is in the old.
pub fn undo(old: &[u8], new: &[u8]) -> Vec<u8> {
    let old_cleared = clear(old);
    let new_cleared = clear(new);
    let old_keys = lines(&old_cleared);
    let new_keys = lines(&new_cleared);
    let old_lines = lines(old);
    let mut result: Vec<Vec<u8>> = lines(new).into_iter().map(Vec::from).collect();
    let has_box = |line: &[u8]| !boxes(line).is_empty();
    for operation in capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        // Lines that were reworded are paired in order.
        let mut counterparts = old_range.filter(|&line| has_box(old_keys[line]));
        for line in new_range.filter(|&line| has_box(new_keys[line])) {
            let moved = match tag {
                DiffTag::Equal => None,
                _ => {
                    old_keys.iter().position(|key| key.trim_ascii() == new_keys[line].trim_ascii())
                }
            };
            if let Some(counterpart) = moved.or_else(|| counterparts.next()) {
                let source = old_lines[counterpart];
                for (to, from) in boxes(new_keys[line]).into_iter().zip(boxes(source)) {
                    result[line][to] = source[from];
                }
            }
        }
    }
    result.concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_undone_and_other_edits_stay() {
        for (old, new, expected) in [
            ("- [ ] a\n- [x] b\n", "- [x] a\n- [ ] b\n", "- [ ] a\n- [x] b\n"),
            ("1. [ ] a\r\n", "1. [X] a\r\n", "1. [ ] a\r\n"),
            ("- [ ] a\n", "- [x] a, with care\n", "- [ ] a, with care\n"),
            ("- [ ] a\n", "- [x] a\n  A note\n- [ ] b\n", "- [ ] a\n  A note\n- [ ] b\n"),
            ("- [ ] a\n- [x] b\n", "- [x] b\n- [x] a\n", "- [x] b\n- [ ] a\n"),
            ("- [x] a\n- [ ] a\n", "- [x] a\n- [x] a\n", "- [x] a\n- [ ] a\n"),
            ("| a | [ ] |\n", "| a | [x] |\n", "| a | [ ] |\n"),
            ("- [ ] a", "- [x] a\n", "- [ ] a\n"),
            ("Use a[ ] here\n", "Use a[x] here\n", "Use a[x] here\n"),
        ] {
            let undone = super::undo(old.as_bytes(), new.as_bytes());
            assert_eq!(String::from_utf8(undone).unwrap(), expected, "{new:?}");
        }
    }
}
