// SPDX-License-Identifier: GPL-2.0-only
//! Panics that pass through a measured function, which has something to drop.

struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

#[inline(never)]
#[no_mangle]
fn fails(n: u64) -> u64 {
    if n % 4 == 0 {
        panic!("a fourth");
    }
    n + 1
}

#[inline(never)]
#[no_mangle]
fn holds(n: u64) -> u64 {
    let _guard = Guard(n);
    fails(n) * 2
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for n in 0..20 {
        println!("{:?}", std::panic::catch_unwind(|| holds(n)).ok());
    }
}
