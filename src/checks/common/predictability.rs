//! Detects patterns in values that should be random.

/// Five random ids of at least 32 bits fall within a range this small less than once in 10^17 runs.
const MAX_COUNTER_RANGE: u128 = 1 << 16;
const MIN_RANDOM_PART_LENGTH: usize = 10;

/// Returns a description of the pattern in `ids`, if any, and whether the pattern is conclusive (a constant,
/// timestamp or counter). The description is a predicate for a plural subject.
pub fn detect_predictable_pattern(ids: &[&str], epoch_seconds: i64) -> Option<(&'static str, bool)> {
    let ids: Vec<_> = ids.iter().map(|id| id.as_bytes()).collect();
    let min_length = ids.iter().map(|id| id.len()).min()?;
    let prefix_length = (0..min_length).take_while(|index| ids.iter().all(|id| id[*index] == ids[0][*index])).count();
    let suffix_length = (1..=min_length - prefix_length)
        .take_while(|offset_from_end| {
            ids.iter().all(|id| id[id.len() - offset_from_end] == ids[0][ids[0].len() - offset_from_end])
        })
        .count();
    let varying_parts: Vec<_> =
        ids.iter().map(|id| String::from_utf8_lossy(&id[prefix_length..id.len() - suffix_length])).collect();
    let numeric_range = |radix| {
        let numbers: Vec<_> = varying_parts
            .iter()
            .map(|part| u128::from_str_radix(&format!("0{part}"), radix).ok())
            .collect::<Option<_>>()?;
        Some(numbers.iter().max()? - numbers.iter().min()?)
    };
    let timestamp_prefix = (epoch_seconds / 100_000).to_string();
    if varying_parts.iter().all(|part| part.is_empty()) {
        Some(("are all the same", true))
    } else if String::from_utf8_lossy(&ids[0][..prefix_length]).contains(&timestamp_prefix)
        && varying_parts
            .iter()
            .all(|part| part.len() <= 14 && part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
    {
        Some(("are timestamps", true))
    } else if [10, 16, 36].into_iter().filter_map(numeric_range).any(|numeric_range| numeric_range < MAX_COUNTER_RANGE)
    {
        Some(("follow a sequence", true))
    } else {
        varying_parts
            .iter()
            .all(|part| part.len() < MIN_RANDOM_PART_LENGTH)
            .then_some(("differ in too few characters to resist guessing", false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_pattern_conclusive(ids: &[&str]) -> Option<bool> {
        detect_predictable_pattern(ids, 1_800_000_000).map(|(_, is_conclusive)| is_conclusive)
    }

    #[test]
    fn detects_counters_timestamps_and_constants_as_conclusive() {
        assert_eq!(is_pattern_conclusive(&["s-8", "s-9", "s-113"]), Some(true));
        assert_eq!(is_pattern_conclusive(&["0000-00ff-x", "0000-0100-x", "0000-0101-x"]), Some(true));
        assert_eq!(
            is_pattern_conclusive(&["s1800000001123456789", "s1800000001923456111", "s1800000002000456222"]),
            Some(true)
        );
        assert_eq!(is_pattern_conclusive(&["a", "a", "a"]), Some(true));
    }

    #[test]
    fn reports_no_conclusive_pattern_for_random_ids() {
        assert_eq!(
            is_pattern_conclusive(&[
                "user:1800000001-k3j2h4g5f6d7s8a9",
                "user:1800000001-q9w8e7r6t5y4u3i2",
                "user:1800000002-z1x2c3v4b5n6m7l8"
            ]),
            None
        );
        assert_eq!(is_pattern_conclusive(&["k3j2h4", "q9w8e7", "z1x2c3"]), Some(false));
    }
}
