//! The allocator keeps freed memory for some seconds, to reuse it. That makes small work fast, but the copies of a
//! few huge messages would add up to more than the budgets allow.

use std::ffi::c_long;

use mimalloc::sys::mi_option_purge_delay as PURGE_DELAY;
use parking_lot::Mutex;

/// How many guards there are, and the delay that applied before the first.
static GUARDS: Mutex<(usize, c_long)> = Mutex::new((0, 0));

/// While one of these exists, freed memory goes back to the system at once.
#[derive(Debug)]
pub struct FreeAtOnce(());

impl FreeAtOnce {
    pub fn begin() -> Self {
        let (count, usual_delay) = &mut *GUARDS.lock();
        if *count == 0 {
            *usual_delay = mimalloc::option_get(PURGE_DELAY);
            mimalloc::option_set(PURGE_DELAY, 0);
        }
        *count += 1;
        Self(())
    }
}

impl Drop for FreeAtOnce {
    fn drop(&mut self) {
        let (count, usual_delay) = &mut *GUARDS.lock();
        *count -= 1;
        if *count == 0 {
            mimalloc::option_set(PURGE_DELAY, *usual_delay);
        }
    }
}
