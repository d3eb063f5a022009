//! The `StoreHasSpace` condition. Its figures are rough, so that the status is not written for every task.

use a2a_spec::{SidecarStatus, StoreLevel, StoreStatus};

use crate::resource::{Finding, Reason};

const MIB: u64 = 1024 * 1024;
const REMEDY: &str = "raise spec.storage.sqlite.size, or shorten spec.contexts.retention";

pub fn store_space(reports: &[SidecarStatus]) -> Option<Finding> {
    let store = reports.iter().filter_map(|report| report.store.as_ref()).max_by_key(|it| (it.level, it.size_bytes))?;
    let figures = figures(store);
    let problem = |reason, effect: &str| Finding::no(reason, format!("{figures}, {effect}; {REMEDY}"));
    Some(match store.level {
        StoreLevel::Ok => Finding::yes(Reason::SpaceLeft, &figures),
        StoreLevel::Low => problem(Reason::SpaceLow, "and new tasks will soon be refused"),
        StoreLevel::NearlyFull => problem(Reason::StoreNearlyFull, "so the callers who store most get no new tasks"),
        StoreLevel::Full => problem(Reason::StoreFull, "so nobody gets a new task"),
    })
}

fn figures(store: &StoreStatus) -> String {
    let size = format!("the store takes at most {} MiB", store.size_bytes.div_ceil(MIB).next_power_of_two());
    let Some((free, capacity)) = store.free_bytes.zip(store.capacity_bytes) else { return size };
    let percent = (free.saturating_mul(10) / capacity.max(1)).min(9) * 10;
    format!("{size}, and {percent} to {}% of its volume of {} MiB is free", percent + 10, capacity / MIB)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(size_bytes: u64, capacity_bytes: Option<u64>, level: StoreLevel) -> Finding {
        let free_bytes = capacity_bytes.map(|capacity| capacity.saturating_sub(size_bytes));
        let store = Some(StoreStatus { size_bytes, free_bytes, capacity_bytes, level });
        store_space(&[SidecarStatus::default(), SidecarStatus { store, ..Default::default() }]).unwrap()
    }

    #[test]
    fn small_growth_changes_nothing_and_a_full_volume_names_the_remedy() {
        let on_volume = |mib, level| finding(mib * MIB, Some(1000 * MIB), level);
        let roomy = on_volume(130, StoreLevel::Ok);
        assert_eq!(roomy.message, "the store takes at most 256 MiB, and 80 to 90% of its volume of 1000 MiB is free");
        assert_eq!(roomy, on_volume(190, StoreLevel::Ok));
        let full = on_volume(950, StoreLevel::Full);
        assert_eq!((roomy.holds, full.holds, full.reason), (Some(true), Some(false), Reason::StoreFull));
        assert!(full.message.contains("0 to 10%") && full.message.contains("spec.storage.sqlite.size"));
    }

    #[test]
    fn postgres_gives_only_a_size_and_an_older_sidecar_nothing() {
        assert_eq!(finding(3 * MIB, None, StoreLevel::Ok).message, "the store takes at most 4 MiB");
        assert_eq!(store_space(&[SidecarStatus::default()]), None);
        assert_eq!(finding(u64::MAX, Some(0), StoreLevel::Full).reason, Reason::StoreFull);
    }
}
