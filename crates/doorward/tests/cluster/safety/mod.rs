//! Under default settings nothing is lost, nothing leaks and nothing gets past.

mod controllers;
mod differential;
mod evasion;
mod leaks;
mod odd_objects;
mod schemas;
pub mod tenant;
