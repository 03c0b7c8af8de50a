//! AWS, simulated by moto and by a proxy that adds what moto lacks.

pub mod balancing;
pub mod bulk;
pub(crate) mod instance_copies;
mod moto;
pub(crate) mod protocol;
pub(crate) mod proxy;
pub mod rate_limits;
mod read_cache;
pub mod scaling;
pub mod storage;
pub mod vpc;
pub(crate) mod xml;
pub mod zones;

pub use self::moto::{Account, REGION};
pub use self::protocol::Params;
pub use self::xml::elements;

/// The image of every instance. moto does not check that it exists.
pub const IMAGE_ID: &str = "ami-12345678";
pub(crate) const INSTANCE_TYPE: &str = "m6i.large";
