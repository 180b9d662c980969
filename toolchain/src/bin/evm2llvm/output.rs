//! Where output goes, and the look of tables and numbers.

use std::{
    collections::BTreeSet,
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use comfy_table::{CellAlignment, Table, TableComponent, presets};
use evm2llvm::{Error, write_atomically};
use indicatif::HumanCount;
use serde::Serialize;

pub fn write(bytes: &[u8]) -> Result<(), Error> {
    stream(|stdout| stdout.write_all(bytes))
}

/// For output that is too long to hold.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    write(&mut stdout).and_then(|()| stdout.flush()).map_err(Error::at(Path::new("standard output")))
}

/// To a file, or to standard output for `-`.
pub fn write_to(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if is_stdout(path) { write(bytes) } else { write_atomically(path, bytes) }
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Refuses to write over a file that the same command reads.
pub fn protect<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let file = |path: &Path| path.canonicalize().ok().filter(|file| file.is_file());
    let inputs = BTreeSet::from_iter(inputs.into_iter().filter_map(|input| file(input)));
    match outputs.into_iter().find(|output| file(output).is_some_and(|output| inputs.contains(&output))) {
        Some(output) => {
            Err(Error::input(output, "is an input, and would be overwritten: choose another name"))
        }
        None => Ok(()),
    }
}

/// Whether `-o` names a directory, which need not exist yet.
pub fn is_directory(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with('/')
}

/// Says what was done, if a person is watching.
pub fn status(text: impl Display) {
    if io::stderr().is_terminal() {
        eprintln!("{text}");
    }
}

/// Unlike `println!`, does not panic on a closed pipe.
pub fn line(text: impl Display) -> Result<(), Error> {
    write(format!("{text}\n").as_bytes())
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("reports have string keys")
}

pub fn pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports have string keys")
}

/// Names in the first column, and figures in the rest.
pub fn table<Row: IntoIterator<Item = String>>(
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_style(TableComponent::HeaderLines, '-').set_header(header);
    table.add_rows(rows.into_iter().map(Vec::from_iter));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt() + "\n"
}

pub fn count(value: u64) -> String {
    HumanCount(value).to_string()
}

pub fn plural(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// Not finite if `denominator` is 0.
pub fn ratio(numerator: u64, denominator: u64) -> f64 {
    numerator as f64 / denominator as f64
}

/// A dash stands for a figure that does not exist.
pub fn decimal(value: f64, places: usize, unit: &str) -> String {
    if value.is_finite() { format!("{value:.places$}{unit}") } else { "-".to_owned() }
}
