// Package settings defines a cluster's settings: their names, meanings, defaults
// and checks. The system range stores them as text.
package settings

import (
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/kv"
)

// Settings is the value of every setting.
type Settings struct {
	Replicas int
}

// Replicas is the name of the replication factor.
const Replicas = "replicas"

// Parse returns the defaults, overridden by what has been set.
func Parse(set map[string]string) Settings {
	s := Settings{Replicas: 3}
	if n, err := strconv.Atoi(set[Replicas]); err == nil {
		s.Replicas = n
	}
	return s
}

// Check returns the stored form of a setting's value, or says what is wrong with it.
func Check(name, value string) (string, error) {
	if name != Replicas || (value != "1" && value != "3" && value != "5") {
		return "", fmt.Errorf("%w: the replication factor must be 1, 3 or 5, not %s", kv.ErrInvalid, value)
	}
	return value, nil
}
