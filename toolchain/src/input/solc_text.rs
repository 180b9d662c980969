//! What `solc --bin-runtime` prints, and the files that it writes.

use std::{ops::Range, path::Path};

use super::{contents::Candidate, hex};
use crate::Error;

/// As in `======= Token.sol:Token =======`.
const RULE: &str = "=======";
const RUNTIME_HEADING: &str = "Binary of the runtime part:";

pub(super) fn is_listing(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(RULE))
}

pub(super) fn contracts(text: &str, path: &Path) -> Result<Vec<Candidate>, Error> {
    let mut sections: Vec<(&str, Range<usize>)> = Vec::new();
    let (mut name, mut in_code, mut end) = ("", false, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        match line.trim() {
            title if title.starts_with(RULE) => (name, in_code) = (title.trim_matches(['=', ' ']), false),
            RUNTIME_HEADING => {
                sections.push((name, end..end));
                in_code = true;
            }
            // The headings of other outputs have spaces or colons, and so do the notes on libraries.
            other if other.contains([' ', ':']) && !hex::is_unlinked(other) => in_code = false,
            _ => sections.last_mut().filter(|_| in_code).into_iter().for_each(|(_, code)| code.end = end),
        }
    }
    if sections.is_empty() {
        return Err(Error::input(path, "has no deployed code: run solc with --bin-runtime"));
    }
    let candidate = |(name, part): (&str, Range<usize>)| Candidate {
        name: Some(name.to_owned()),
        is_unlinked: hex::is_unlinked(&text[part.clone()]),
        code: hex::parse_part(text, part, &path.display().to_string()),
    };
    Ok(sections.into_iter().map(candidate).collect())
}
