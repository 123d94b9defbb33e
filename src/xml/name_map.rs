//! A map from names to values that keeps the order in which the names first appeared.

use foldhash::HashMap;

pub(super) struct NameMap<T> {
    entries: Vec<(Box<str>, T)>,
    /// Empty while there are so few entries that a scan is quicker, as for the children of most elements.
    slots: HashMap<Box<str>, usize>,
}

const SCANNED: usize = 8;

impl<T> Default for NameMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: HashMap::default() }
    }
}

impl<T> NameMap<T> {
    fn slot(&self, name: &str) -> Option<usize> {
        if self.entries.len() <= SCANNED {
            self.entries.iter().position(|(known, _)| **known == *name)
        } else {
            self.slots.get(name).copied()
        }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.entries.get(self.slot(name)?).map(|(_, value)| value)
    }

    /// The place of `name` in the order, after adding it with the value from `new` if it is missing and `new` has one.
    pub fn slot_or_insert(&mut self, name: &str, new: impl FnOnce() -> Option<T>) -> Option<usize> {
        self.slot(name).or_else(|| {
            self.entries.push((name.into(), new()?));
            if self.entries.len() > SCANNED {
                let unlisted = self.entries.iter().enumerate().skip(self.slots.len());
                self.slots.extend(unlisted.map(|(slot, (name, _))| (name.clone(), slot)));
            }
            Some(self.entries.len() - 1)
        })
    }

    pub fn get_or_insert(&mut self, name: &str, new: impl FnOnce() -> Option<T>) -> Option<&mut T> {
        let slot = self.slot_or_insert(name, new)?;
        self.at(slot).map(|(_, value)| value)
    }

    pub fn at(&mut self, slot: usize) -> Option<(&str, &mut T)> {
        self.entries.get_mut(slot).map(|(name, value)| (&**name, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.entries.iter().map(|(name, value)| (&**name, value))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
