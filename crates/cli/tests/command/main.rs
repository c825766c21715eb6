//! The command, end to end, on the host and on both fakes.

mod files;
mod folder;
mod images;
mod info;
mod numpy;
mod options;
mod types;
