//! CUDA's `vprintf`, whose arguments lie in a buffer, each at its own alignment.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};

use crate::kernel::library;

/// Prints in one piece. Gives the count of arguments, or -1 for no format, as CUDA does.
///
/// # Safety
/// The format is null or a C string, and the arguments are those that it asks for.
pub unsafe fn print(format: *const c_char, arguments: *const u8) -> i32 {
    if format.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    let (text, count) = unsafe { expand(CStr::from_ptr(format).to_bytes(), arguments) };
    library::write_output(&text);
    count
}

struct Arguments {
    start: *const u8,
    offset: usize,
    count: i32,
}

impl Arguments {
    unsafe fn next<T>(&mut self) -> T {
        let at = self.offset.next_multiple_of(size_of::<T>());
        (self.offset, self.count) = (at + size_of::<T>(), self.count + 1);
        // SAFETY: the buffer holds what the format asks for.
        unsafe { self.start.add(at).cast::<T>().read_unaligned() }
    }
}

/// Has the C library format one value at a time. What is no conversion is printed as it stands.
unsafe fn expand(mut format: &[u8], arguments: *const u8) -> (Vec<u8>, i32) {
    let (mut text, mut arguments) =
        (Vec::new(), Arguments { start: arguments, offset: 0, count: 0 });
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        text.extend(&format[..start]);
        format = &format[start..];
        let run = |from: usize, set: &[u8]| {
            from + format[from..].iter().take_while(|byte| set.contains(byte)).count()
        };
        let options_end = run(1, b"-+ #0123456789.*");
        let length_end = run(options_end, b"hlLjzt");
        let Some(&conversion) = format.get(length_end) else { break };
        let (options, length) = (&format[..options_end], &format[options_end..length_end]);
        match conversion {
            b'%' => text.push(b'%'),
            _ if b"diouxXcspeEfFgGaA".contains(&conversion) => {
                // SAFETY: the caller's promise.
                unsafe { convert(&mut text, options, length, conversion, &mut arguments) }
            }
            _ => text.extend(&format[..=length_end]),
        }
        format = &format[length_end + 1..];
    }
    text.extend(format);
    (text, arguments.count)
}

unsafe fn convert(
    text: &mut Vec<u8>,
    options: &[u8],
    length: &[u8],
    conversion: u8,
    arguments: &mut Arguments,
) {
    let mut specifier = Vec::new();
    for &byte in options {
        // SAFETY: each star takes an int.
        match (byte == b'*').then(|| unsafe { arguments.next::<c_int>() }) {
            None => specifier.push(byte),
            Some(..0) if specifier.ends_with(b".") => _ = specifier.pop(),
            Some(number) => specifier.extend(number.to_string().bytes()),
        }
    }
    macro_rules! put {
        ($length:expr, $T:ty) => {{
            let specifier = [&specifier[..], $length, &[conversion]].concat();
            let specifier = CString::new(specifier).unwrap_or_default();
            // SAFETY: the specifier takes one value of this type, and the buffer has the room that
            // the first call asks for.
            unsafe {
                let value = arguments.next::<$T>();
                let bytes = libc::snprintf(std::ptr::null_mut(), 0, specifier.as_ptr(), value);
                let (start, bytes) = (text.len(), bytes.max(0) as usize);
                text.resize(start + bytes + 1, 0);
                libc::snprintf(
                    text[start..].as_mut_ptr().cast(),
                    bytes + 1,
                    specifier.as_ptr(),
                    value,
                );
                text.pop();
            }
        }};
    }
    match (conversion, length) {
        (b's' | b'p', _) => put!(b"", *const c_char),
        (b'c', _) => put!(b"", c_int),
        _ if b"eEfFgGaA".contains(&conversion) => put!(b"", f64),
        (_, b"" | b"h" | b"hh") => put!(length, c_int),
        _ => put!(b"ll", i64),
    }
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn arguments_are_read_at_their_own_alignment() {
        #[repr(C)]
        struct Buffer(i32, f64, i32, i32, *const std::ffi::c_char, i32, u64);
        let buffer = Buffer(-3, 2.5, 4, 0x1ff, c"text".as_ptr(), 'x' as i32, 1 << 40);
        let format = b"%d %.2f %*hhx|%-5s|%c %zu %% %n 100%";
        // SAFETY: the buffer holds what the format asks for.
        let (text, count) = unsafe { expand(format, (&raw const buffer).cast()) };
        let expected = "-3 2.50   ff|text |x 1099511627776 % %n 100%";
        assert_eq!((&*String::from_utf8_lossy(&text), count), (expected, 7));
    }
}
