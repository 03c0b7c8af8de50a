//! Every end-to-end test, in one program, so that they share control planes and overlap their waits.

mod deadlines;
mod dns;
mod faults;
mod input;
mod kubeconfig;
mod lifecycle;
mod network;
mod sandbox;
mod snapshots;
mod stack;
