//! Each pass alone.
