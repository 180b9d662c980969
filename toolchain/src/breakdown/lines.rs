//! Maps RISC-V addresses to EVM pcs, through DWARF line tables in which line = pc + 1.

use std::ops::Range;

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use crate::Error;

/// Sorted by address.
pub(crate) struct LineTable(Vec<(Range<u64>, usize)>);

impl LineTable {
    pub fn parse(elf: &[u8]) -> Result<Self, Error> {
        let file = object::File::parse(elf)?;
        let dwarf = Dwarf::load(|id: SectionId| {
            let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data())?;
            Ok::<_, Error>(EndianSlice::new(data, LittleEndian))
        })?;
        let mut ranges = Vec::new();
        let mut units = dwarf.units();
        while let Some(header) = units.next()? {
            let Some(program) = dwarf.unit(header)?.line_program else { continue };
            let (program, sequences) = program.sequences()?;
            // The linker moves the lines of discarded code to address 0.
            for sequence in sequences.iter().filter(|sequence| sequence.start != 0) {
                let mut rows = program.resume_from(sequence);
                let mut open = None;
                while let Some((_, row)) = rows.next_row()? {
                    ranges.extend(
                        open.filter(|&(start, _)| start < row.address())
                            .map(|(start, pc)| (start..row.address(), pc)),
                    );
                    open = row.line().map(|line| (row.address(), line.get() as usize - 1));
                }
            }
        }
        ranges.sort_by_key(|(range, _)| range.start);
        Ok(Self(ranges))
    }

    pub fn pc_at(&self, address: u64) -> Option<usize> {
        let (range, pc) = self.0[..self.0.partition_point(|(range, _)| range.start <= address)].last()?;
        range.contains(&address).then_some(*pc)
    }
}
