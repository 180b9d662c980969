//! Reads users' files.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use alloy_primitives::{Bytes, hex};
use evm2llvm_lower::MAX_CODE_SIZE;
use serde::de::DeserializeOwned;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The paths, with each directory replaced by the files below it that have one of `extensions`.
pub fn expand(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let count = files.len();
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        for entry in
            WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            let file = entry.map_err(|error| Error::input(path, error))?.into_path();
            let extension = file.extension().unwrap_or_default();
            if file.is_file() && extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)) {
                files.push(file);
            }
        }
        if files.len() == count {
            return Err(Error::input(
                path,
                format!("holds no file that ends in .{}", extensions.join(" or .")),
            ));
        }
    }
    Ok(files)
}

/// Bytecode from a file, or from standard input for `-`: hex if it is UTF-8, and raw if not.
pub fn read_code(path: &Path) -> Result<Bytes, Error> {
    let contents = read(path)?;
    let code = match str::from_utf8(without_byte_order_mark(&contents)) {
        Ok(text) => parse_hex(text, &path.display().to_string())?,
        Err(_) => contents.into(),
    };
    if code.len() > MAX_CODE_SIZE {
        return Err(Error::input(
            path,
            format!("{} bytes of code is over the limit of {MAX_CODE_SIZE}", code.len()),
        ));
    }
    Ok(code)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_slice(without_byte_order_mark(&read(path)?)).map_err(|error| Error::input(path, error))
}

/// Hex in any case, with or without `0x`, and with any white space. `source` names it in errors.
pub fn parse_hex(text: &str, source: &str) -> Result<Bytes, Error> {
    let error_at = |offset: usize, problem: String| {
        let line = text[..offset].matches('\n').count() + 1;
        let column = text[..offset].chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::Input { place: format!("{source}:{line}:{column}"), problem }
    };
    let body = text.trim_start();
    let body = body.strip_prefix("0x").or_else(|| body.strip_prefix("0X")).unwrap_or(body);
    if let Some((offset, found)) =
        body.char_indices().find(|(_, c)| !c.is_ascii_hexdigit() && !c.is_whitespace())
    {
        return Err(error_at(text.len() - body.len() + offset, format!("{found:?} is not a hex digit")));
    }
    hex::decode(body.split_whitespace().collect::<String>()).map(Bytes::from).map_err(|_| {
        error_at(
            text.trim_end().len() - 1,
            "an odd number of hex digits: the last byte is incomplete".to_owned(),
        )
    })
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if path != Path::new("-") {
        return fs::read(path).map_err(Error::at(path));
    }
    let mut contents = Vec::new();
    io::stdin().read_to_end(&mut contents).map_err(Error::at(path))?;
    Ok(contents)
}

fn without_byte_order_mark(contents: &[u8]) -> &[u8] {
    contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_code() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let spellings: [&[u8]; 4] =
            [b"60ff00", b"0X60FF00\n", b"\xef\xbb\xbf0x60f\r\nf 00\r\n", b"\x60\xff\x00"];
        for spelling in spellings {
            fs::write(&file, spelling).unwrap();
            assert_eq!(read_code(file.path()).unwrap()[..], [0x60, 0xff, 0]);
        }
    }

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
