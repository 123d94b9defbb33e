//! Converts between UTF-16 and UTF-8 without losing anything.
//!
//! An unpaired surrogate keeps its three-byte WTF-8 form, where a standard decoder would put U+FFFD.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

/// Leaves out the last byte of an odd number. `check` is asked now and then whether to go on.
pub(super) fn decode<E>(bytes: &[u8], order: ByteOrder, check: impl Fn() -> Result<(), E>) -> Result<Vec<u8>, E> {
    let units = bytes.as_chunks().0.iter().map(|&pair| match order {
        ByteOrder::Little => u16::from_le_bytes(pair),
        ByteOrder::Big => u16::from_be_bytes(pair),
    });
    let mut view = Vec::with_capacity(bytes.len() / 2);
    for (index, decoded) in char::decode_utf16(units).enumerate() {
        if index.is_multiple_of(64 << 10) {
            check()?;
        }
        match decoded.map_err(|error| error.unpaired_surrogate()) {
            Ok(character) => view.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(unit) => view.extend([0xed, 0x80 | ((unit >> 6) & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]),
        }
    }
    Ok(view)
}

/// Appends `view` to `out`. Gives `None` if it holds part of a character, which UTF-16 cannot store.
pub(super) fn encode(view: &[u8], order: ByteOrder, out: &mut Vec<u8>) -> Option<()> {
    for_each_utf16_unit(view, |unit| match order {
        ByteOrder::Little => out.extend(unit.to_le_bytes()),
        ByteOrder::Big => out.extend(unit.to_be_bytes()),
    })
}

fn for_each_utf16_unit(mut view: &[u8], mut emit: impl FnMut(u16)) -> Option<()> {
    while let Some(chunk) = view.utf8_chunks().next() {
        chunk.valid().encode_utf16().for_each(&mut emit);
        view = match view.get(chunk.valid().len()..)? {
            [] => break,
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                emit(0xd000 | (u16::from(high & 0x3f) << 6) | u16::from(low & 0x3f));
                rest
            }
            _ => return None,
        };
    }
    Some(())
}
