//! Finds the pc of each instruction in the text of an LLVM module with line tables.

use std::collections::HashMap;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct LlvmLine<'a> {
    pub function: &'a str,
    pub pc: usize,
    /// An instruction without its metadata, or the label just before one.
    pub text: &'a str,
}

pub(super) fn parse(module: &str) -> Vec<LlvmLine<'_>> {
    let pcs: HashMap<_, _> = module.lines().filter_map(location).collect();
    let (mut found, mut function, mut label) = (Vec::new(), "", None);
    for line in module.lines() {
        if line.starts_with("define ") {
            function = line.split(['@', '(']).nth(1).unwrap_or_default().trim_matches('"');
        } else if let Some((text, metadata)) = line.split_once(", !dbg ") {
            let Some(&pc) = metadata.split(',').next().and_then(|id| pcs.get(id)) else { continue };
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
