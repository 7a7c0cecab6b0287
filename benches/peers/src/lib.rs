//! What the races in `src/bin` share.

#[path = "../../support/messages.rs"]
pub mod messages;
pub mod pugixml;

use std::time::{Duration, Instant};

/// The median seconds that each job takes, from turns taken in rotation for about `budget` in all.
///
/// Rotation spreads the machine's noise over all the jobs, so their ratios hold even when their
/// times drift. Each turn begins with an untimed run, so that no job pays for another's use of the
/// caches.
pub fn race(jobs: &mut [&mut dyn FnMut()], budget: Duration) -> Vec<f64> {
    const TURN: Duration = Duration::from_millis(1);
    let mut times = vec![Vec::new(); jobs.len()];
    let start = Instant::now();
    while start.elapsed() < budget || times[0].len() < 3 {
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            job();
            let (turn, mut runs) = (Instant::now(), 0);
            while runs == 0 || turn.elapsed() < TURN {
                job();
                runs += 1;
            }
            times.push(turn.elapsed().as_secs_f64() / f64::from(runs));
        }
    }
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    times.into_iter().map(median).collect()
}
