use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MIB: u64 = 1024 * 1024;
const CAPACITY: u64 = 48 * MIB;
const LARGEST: u64 = 16 * MIB;

fn gets(run: &ReplyMemory, bytes: u64) -> bool {
    run.make_room(bytes).now_or_never().is_some()
}

/// Runs that have each taken all that they can, up to the largest reply, and then stand still.
fn hoard(pool: &Arc<ReplyPool>, owner: &str) -> Vec<ReplyMemory> {
    let runs: Vec<_> = (0..64).map(|_| pool.open(owner)).collect();
    for bytes in (STEP..=LARGEST).step_by(STEP as usize) {
        runs.iter().for_each(|run| _ = gets(run, bytes));
    }
    runs
}

#[test]
fn one_owner_who_hoards_blocks_no_reply_of_another() {
    let pool = ReplyPool::new(CAPACITY);
    let _alice = hoard(&pool, "alice");
    assert!(gets(&pool.open("bob"), LARGEST));
}

#[test]
fn owners_who_hoard_together_block_no_ordinary_reply() {
    let pool = ReplyPool::new(CAPACITY);
    let _hoards = ["a", "b", "c"].map(|owner| hoard(&pool, owner));
    assert!(!gets(&pool.open("bob"), LARGEST));
    assert!(gets(&pool.open("bob"), ORDINARY));
}

#[test]
fn a_run_whose_large_event_has_passed_lets_the_next_one_through() {
    let pool = ReplyPool::new(CAPACITY);
    let (first, second) = (pool.open("alice"), pool.open("alice"));
    assert!(gets(&first, 2 * CAPACITY) && !gets(&second, 2 * CAPACITY));
    assert!(gets(&first, MIB) && gets(&second, 2 * CAPACITY));
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_memory_does_not_count_against_a_timeout() {
    let (pool, limit) = (ReplyPool::new(CAPACITY), Duration::from_secs(1));
    let (first, second, began) = (pool.open("alice"), pool.open("alice"), Instant::now());
    first.make_room(CAPACITY).await;
    let then_silent = async {
        second.make_room(CAPACITY).await;
        std::future::pending::<()>().await;
    };
    let ends = async move {
        tokio::time::sleep(10 * limit).await;
        drop(first);
    };
    assert_eq!(tokio::join!(second.timeout(limit, then_silent), ends).0, None);
    assert_eq!(began.elapsed(), 11 * limit);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each run is an owner and the sizes that it goes through.
    #[test]
    fn every_run_ends_within_the_bound(
        plans in prop::collection::vec((0..4_u8, prop::collection::vec(0..LARGEST, 1..8)), 1..40),
    ) {
        let pool = ReplyPool::new(CAPACITY);
        let mut runs: Vec<_> = plans.into_iter().map(|(owner, sizes)| (pool.open(&owner.to_string()), sizes)).collect();
        while !runs.is_empty() {
            let mut moved = false;
            runs.retain_mut(|(run, sizes)| {
                moved |= sizes.pop_if(|bytes| gets(run, *bytes)).is_some();
                !sizes.is_empty()
            });
            prop_assert!(moved);
            let held = runs.iter().map(|(run, _)| run.0.holding.lock()).map(|held| held.pooled + held.overdraft);
            prop_assert!(held.sum::<u64>() <= CAPACITY + LARGEST);
        }
        let ledger = pool.ledger.lock();
        prop_assert!(ledger.used == 0 && ledger.owners.is_empty() && !ledger.overdrawn);
    }
}
