//! Parses YAML within bounds. The parser alone expands aliases without limit, and is quadratic in nested brackets.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

const DEEPEST_BRACKETS: usize = 128;
/// What aliases may expand to. Each value counts as `VALUE_BYTES`, plus its text.
const MOST_BYTES: usize = 8 << 20;
const VALUE_BYTES: usize = 16;

pub fn from_str<T: DeserializeOwned>(yaml: &str) -> Result<T, serde_yaml::Error> {
    let depths = yaml.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(matches!(byte, b'[' | b'{'))).saturating_sub(matches!(byte, b']' | b'}').into());
        Some(*depth)
    });
    if depths.max() > Some(DEEPEST_BRACKETS) {
        return Err(de::Error::custom(format!("brackets nest deeper than the limit of {DEEPEST_BRACKETS}")));
    }
    if yaml.contains('&') {
        Measure(&Cell::new(MOST_BYTES)).deserialize(serde_yaml::Deserializer::from_str(yaml))?;
    }
    serde_yaml::from_str(yaml)
}

/// Visits every value and keeps none. It holds the bytes that are left.
#[derive(Clone, Copy)]
struct Measure<'a>(&'a Cell<usize>);

impl Measure<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left =
            self.0.get().checked_sub(bytes).ok_or_else(|| E::custom("its aliases expand past the limit of 8 MiB"))?;
        self.0.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

/// Numbers count as long ones, since their text has to be read each time too.
macro_rules! visit_scalars {
    ($($method:ident($($value:ty)?) = $bytes:expr),*) => {
        $(fn $method<E: de::Error>(self $(, _: $value)?) -> Result<(), E> { self.spend($bytes) })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any YAML")
    }

    visit_scalars!(
        visit_unit() = 0,
        visit_none() = 0,
        visit_bool(bool) = 0,
        visit_i64(i64) = 4096,
        visit_u64(u64) = 4096
    );
    visit_scalars!(visit_i128(i128) = 4096, visit_u128(u128) = 4096, visit_f64(f64) = 4096);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
