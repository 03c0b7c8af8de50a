//! Plain data: what is in S3, the retention policy, and what a plan decides.

mod action;
mod decision;
mod inventory;
pub mod ledger;
pub mod name;
mod policy;
mod purpose;
pub mod s3_error;
mod snapshot;
pub mod tag;
pub mod token;
mod verification;
mod version;

pub use self::action::{Action, Deletion, Outcome, Removal, RemovalStage};
pub use self::decision::{Decision, Evaluated, History, KeyDrop, SkipReason};
pub use self::inventory::Inventory;
pub use self::ledger::{Ledger, StoredLedger};
pub use self::name::{Base, FoundKey, SIDECAR_FOLDER};
pub use self::policy::{Limit, Period, Policy, Rule, Window};
pub use self::purpose::Purpose;
pub use self::snapshot::{Metadata, Snapshot, SnapshotCopy};
pub use self::tag::Tag;
pub use self::token::Token;
pub use self::verification::{Contents, Verification};
pub use self::version::{Location, NULL_VERSION_ID, Version};
