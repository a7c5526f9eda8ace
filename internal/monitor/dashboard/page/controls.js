// A node's page has no controls. `shardd demo` serves its own in place of this file.
