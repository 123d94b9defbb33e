//! The value of `--since`.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// A time ago such as `10m` or `2 days`, or a date and time. Without an offset that is UTC, as the history prints it.
pub(super) fn parse(text: &str) -> Result<Timestamp, String> {
    let as_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
    let ago = |_| {
        let duration = text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?;
        Timestamp::now().checked_sub(duration.abs())
    };
    let parsed = text.parse::<Timestamp>().or_else(|_| as_utc()).or_else(ago);
    parsed.map_err(|_| "give a time ago, such as 10m, 2h or 3d, or a time such as 2026-05-01T14:30:00Z".into())
}
