//! The protocol, against a scripted pool and a clock that the tests move.
