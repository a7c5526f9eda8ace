// Package encodings has only tests. They fail when anything that shardd sends or stores
// is encoded differently, and rpc.Protocol or store.FormatVersion has not been raised.
//
// A record in testdata describes each version, one encoding to a line. Structures and
// tables of constants are derived from the source, so a new one cannot be forgotten.
// Packed encodings are described by the bytes of samples.
package encodings
