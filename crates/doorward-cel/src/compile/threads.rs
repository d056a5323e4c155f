//! The threads that compile, whose stacks are deep enough for the parser.

use std::cell::Cell;
use std::io;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread::{self, Scope, ScopedJoinHandle};

/// Address space only: pages that are never touched cost nothing.
const STACK_BYTES: usize = 64 << 20;

/// The items of one job are read one at a time, so more threads would only wait.
const MAX_THREADS: usize = 8;

thread_local! {
    static ON_COMPILER_STACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on a thread with a stack deep enough for the parser, and waits for it.
///
/// [`Program::compile`](crate::Program::compile) does this by itself, unless it is already on such
/// a thread. The error is that no thread could be started.
pub fn with_compiler_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    if ON_COMPILER_STACK.get() {
        return Ok(work());
    }
    thread::scope(|scope| spawn(scope, work).map(join))
}

/// Maps `items` on up to `threads` such threads, as far as there are cores. The results keep their order.
pub fn map_with_compiler_stack<T, U: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> U + Sync,
) -> io::Result<Vec<U>> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let items = Mutex::new(items.enumerate());
    let next = || items.lock().ok()?.next();
    let share = || Vec::from_iter(std::iter::from_fn(next).map(|(at, item)| (at, work(item))));
    thread::scope(|scope| {
        let running = (0..threads.clamp(1, cores.min(MAX_THREADS))).map(|_| spawn(scope, share));
        let running = running.collect::<io::Result<Vec<_>>>()?;
        let mut results: Vec<_> = running.into_iter().flat_map(join).collect();
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    })
}

fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> io::Result<ScopedJoinHandle<'s, T>> {
    let builder = thread::Builder::new().name("cel-compiler".into()).stack_size(STACK_BYTES);
    builder.spawn_scoped(scope, || {
        ON_COMPILER_STACK.set(true);
        work()
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
