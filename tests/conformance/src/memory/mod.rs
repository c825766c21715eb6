//! Buffers, views, and what is known of them.

mod arrays;
mod buffers;
mod ipc;
mod kinds;
mod peers;
mod pointers;
mod pool;
mod unborrowed;
mod untyped;
