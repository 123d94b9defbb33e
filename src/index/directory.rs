//! What the index knows of one directory. It is packed, since there may be a million entries in all, and never changes.

use std::ffi::OsString;

use super::grams::{BloomFilter, ROWS, Required};
use crate::policy::Present;
use crate::sandbox::platform::{self, FileId};
use crate::sandbox::{DirEntry, Kind};

/// What is known of an entry beyond its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knowledge {
    /// The rules hid it, so it was not looked at. It is never ruled out, since they may show it by now.
    Hidden,
    NameOnly,
    Binary,
    Text,
}

#[derive(Clone, Copy, Debug)]
struct Packed {
    name_end: u32,
    columns_end: u32,
    /// A hash of the file's stamp when it was read. 0 if it must be read again.
    stamp: u64,
    kind: Kind,
    knowledge: Knowledge,
}

#[derive(Debug)]
pub(super) struct Directory {
    pub id: FileId,
    pub rule_files: Present,
    /// Sorted by name.
    entries: Vec<Packed>,
    names: Vec<u8>,
    filters: Vec<u8>,
}

/// A directory while its entries are added.
pub(super) struct DirectoryBuilder {
    directory: Directory,
    rows: Vec<Vec<u8>>,
}

/// One entry of a directory.
#[derive(Clone, Copy)]
pub struct Known<'d> {
    pub name: &'d [u8],
    pub kind: Kind,
    pub(super) knowledge: Knowledge,
    pub(super) stamp: u64,
    pub(super) filter: BloomFilter<'d>,
}

impl Known<'_> {
    pub fn is_binary(&self) -> bool {
        self.knowledge == Knowledge::Binary
    }

    /// False only if it is a text in which the pattern cannot match.
    pub fn may_have(&self, required: &Required) -> bool {
        self.knowledge != Knowledge::Text || required.may_be_in(self.filter)
    }

    pub(super) fn is_entered(&self) -> bool {
        self.kind == Kind::Directory && self.knowledge != Knowledge::Hidden
    }

    pub(super) fn to_name(self) -> OsString {
        platform::name_of_bytes(self.name.into())
    }

    pub(super) fn to_entry(self) -> DirEntry {
        DirEntry { name: self.to_name(), kind: self.kind }
    }
}

impl DirectoryBuilder {
    pub fn new(id: FileId) -> Self {
        let (entries, names, filters) = Default::default();
        Self {
            directory: Directory { id, rule_files: Present::empty(), entries, names, filters },
            rows: vec![Vec::new(); ROWS],
        }
    }

    /// The entries must come in the order of their names. The limit on memory keeps the offsets small.
    pub fn push(&mut self, entry: Known<'_>) {
        let Directory { rule_files, entries, names, .. } = &mut self.directory;
        *rule_files |= Present::of(&entry.to_name());
        names.extend(entry.name);
        if entry.filter.columns > 0 {
            self.rows.iter_mut().enumerate().for_each(|(number, row)| row.extend(entry.filter.row(number)));
        }
        let (name_end, columns_end) = (names.len() as u32, self.rows[0].len() as u32);
        entries.push(Packed {
            name_end,
            columns_end,
            stamp: entry.stamp,
            kind: entry.kind,
            knowledge: entry.knowledge,
        });
    }

    pub fn bytes(&self) -> usize {
        self.directory.bytes() + ROWS * self.rows[0].len()
    }

    /// The copies have no room to spare.
    pub fn finish(self) -> Directory {
        let Self { directory, rows } = self;
        Directory {
            entries: directory.entries.clone(),
            names: directory.names.clone(),
            filters: rows.concat(),
            ..directory
        }
    }
}

impl Directory {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + self.names.len() + self.filters.len()
    }

    pub fn entries(&self) -> impl Iterator<Item = Known<'_>> {
        self.entries.iter().scan((0, 0), |starts, &Packed { name_end, columns_end, stamp, kind, knowledge }| {
            let ends = (name_end as usize, columns_end as usize);
            let (name_start, first_column) = std::mem::replace(starts, ends);
            let filter = BloomFilter { table: &self.filters, first_column, columns: ends.1 - first_column };
            Some(Known { name: self.names.get(name_start..ends.0)?, filter, kind, knowledge, stamp })
        })
    }
}
