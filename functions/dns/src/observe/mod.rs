//! I/O into plain data.

pub mod balancers;
pub mod groups;
pub mod zones;

use std::collections::BTreeMap;

use drover::{Error, Result};

use self::balancers::Balancer;
use self::zones::Zone;
use crate::name::Name;
use crate::settings::ZoneId;

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub zones: Vec<Zone>,
    /// Zones of which not even the name is known.
    pub unknown_zones: Vec<(ZoneId, Error)>,
    /// Every one in the region.
    pub balancers: Vec<Balancer>,
    /// The addresses in service of each group that is a target.
    pub groups: BTreeMap<String, Result<Vec<String>>>,
    /// Whether a load balancer has a healthy target. It is read only for those that a name is moving between.
    pub health: BTreeMap<Name, Result<bool>>,
}
