//! Hex, as people and compilers write it.

use std::ops::Range;

use alloy_primitives::{Bytes, hex};

use crate::Error;

/// Starts and ends the 40 characters that solc leaves for a library's address.
const PLACEHOLDER_MARK: &str = "__";
const PLACEHOLDER_LENGTH: usize = 40;

/// Hex in any case, with or without `0x`, and with any white space. `source` names it in errors.
pub fn parse_hex(text: &str, source: &str) -> Result<Bytes, Error> {
    parse_part(text, 0..text.len(), source)
}

/// The hex in one part of a text. Errors count lines from the start of the whole.
pub(super) fn parse_part(text: &str, part: Range<usize>, source: &str) -> Result<Bytes, Error> {
    decode(&text[part.clone()]).map_err(|(offset, problem)| {
        let before = &text[..part.start + offset];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::Input { place: format!("{source}:{line}:{column}"), problem }
    })
}

pub(super) fn is_unlinked(text: &str) -> bool {
    text.contains(PLACEHOLDER_MARK)
}

/// Fails with the offset of the fault in `text`, and its cause.
pub(super) fn decode(text: &str) -> Result<Bytes, (usize, String)> {
    let body = text.trim_start();
    let body = body.strip_prefix("0x").or_else(|| body.strip_prefix("0X")).unwrap_or(body);
    if let Some(offset) = body.find(|c: char| !c.is_ascii_hexdigit() && !c.is_whitespace()) {
        return Err((text.len() - body.len() + offset, explain(&body[offset..])));
    }
    hex::decode(body.split_whitespace().collect::<String>()).map(Bytes::from).map_err(|_| {
        (text.trim_end().len() - 1, "an odd number of hex digits: the last byte is incomplete".to_owned())
    })
}

/// Why the first character of `rest` is wrong.
fn explain(rest: &str) -> String {
    match rest.chars().next().unwrap_or_default() {
        _ if rest.starts_with(PLACEHOLDER_MARK) => format!(
            "{} stands for a library that is not linked, so no code on chain has this hash. Link it with \
             solc's --libraries, or get the deployed code with `evm2llvm fetch ADDRESS`",
            String::from_iter(rest.chars().take(PLACEHOLDER_LENGTH)),
        ),
        'x' => "'x' is not a hex digit: only one code may be given, with 0x at its start alone".to_owned(),
        found if found.is_control() => {
            format!("{found:?} is not a hex digit. If this is raw code that is also UTF-8, give it as hex")
        }
        found => format!("{found:?} is not a hex digit"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_line_and_column() {
        let message = |text| parse_hex(text, "a.hex").unwrap_err().to_string();
        assert_eq!(message("0x6000\r\n60g0"), "a.hex:2:3: 'g' is not a hex digit");
        assert!(message("0x600\n").starts_with("a.hex:1:5: an odd number"));
    }

    #[test]
    fn empty_code_is_valid() {
        assert!(parse_hex("0x\n", "a.hex").unwrap().is_empty());
    }
}
