//! What the binary cannot be made to do on demand: be cancelled while a decoder is busy.

use super::*;

#[test]
fn a_cancelled_call_does_not_wait_for_the_decoder() {
    let mut bytes = Vec::new();
    image::GrayImage::new(1, 1).write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    let file = EncodedImage { format: SendableFormat::of(&bytes).unwrap(), bytes };
    let control = Control::default();
    // While this is held, no decoding can finish.
    let _busy = ONE_AT_A_TIME.lock();
    thread::scope(|scope| {
        let call = scope.spawn(|| fit(file, &control));
        while control.progress() < 2 && !call.is_finished() {
            thread::yield_now();
        }
        control.cancel();
        assert!(matches!(call.join().unwrap(), Err(FitError::Stopped(Stopped::Cancelled))));
    });
}
