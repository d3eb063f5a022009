//! Keeps query plans independent of PostgreSQL's statistics.
//!
//! Those say that a new agent or caller has no rows. Every index then looks equally good, and the one that is picked
//! can mean reading all of that caller's tasks, until the table has changed enough to be analysed again.

use crate::store::sql::Statement;

/// Leaves the planner one choice: the index that gives the order which the query asks for.
pub const BEGIN: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0";

/// Hides which agent it is, so that the planner takes it for an average one.
pub fn sql(statement: &Statement) -> String {
    statement.sql.replace("agent = $1", "agent = (SELECT $1)")
}
