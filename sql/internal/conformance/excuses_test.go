package conformance

// excuses is the cases that are answered neither as their suites expect nor just as MySQL does,
// each with the digest of its answer, by the reason.
var excuses = map[string]string{}
