//! Finds the pc of each instruction in the text of an LLVM module with line tables.

use std::collections::HashMap;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LlvmLine<'a> {
    pub function: &'a str,
    pub pc: usize,
    /// An instruction without its metadata, or the label just before one.
    pub text: &'a str,
}

/// By the id of a location's metadata.
pub(crate) struct Pcs<'a>(HashMap<&'a str, usize>);

impl<'a> Pcs<'a> {
    pub fn new(module: &'a str) -> Self {
        Self(module.lines().filter_map(location).collect())
    }

    /// An instruction without its metadata, and its pc.
    pub fn of(&self, line: &'a str) -> Option<(&'a str, usize)> {
        let (text, metadata) = line.split_once(", !dbg ")?;
        Some((text, *self.0.get(metadata.split(',').next()?)?))
    }
}

pub(crate) fn parse(module: &str) -> Vec<LlvmLine<'_>> {
    let pcs = Pcs::new(module);
    let (mut found, mut function, mut label) = (Vec::new(), "", None);
    for line in module.lines() {
        if line.starts_with("define ") {
            function = line.split(['@', '(']).nth(1).unwrap_or_default().trim_matches('"');
        } else if let Some((text, pc)) = pcs.of(line) {
            found.extend(label.take().into_iter().chain([text]).map(|text| LlvmLine { function, pc, text }));
        } else if let Some(first_word) = line.split(' ').next().filter(|word| word.ends_with(':')) {
            label = Some(first_word);
        }
    }
    found
}

/// The id and the pc in `!8 = !DILocation(line: 3, scope: !7)`.
fn location(line: &str) -> Option<(&str, usize)> {
    let (id, fields) = line.split_once(" = !DILocation(line: ")?;
    Some((id, fields.split(',').next()?.parse::<usize>().ok()?.checked_sub(1)?))
}
