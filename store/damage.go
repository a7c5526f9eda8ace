package store

import (
	"errors"
	"fmt"
	"syscall"
)

// ErrDamaged says that a data directory no longer holds all that was written to it.
// Such a directory does not open again until Salvage has been run on it.
var ErrDamaged = errors.New("damaged")

// damage is what is wrong with a directory, before the directory has been named.
type damage string

func (d damage) Error() string { return string(d) }

func damagef(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// explain adds to an error what its reader should do, where that is known.
func (d directory) explain(err error) error {
	if what, ok := errors.AsType[damage](err); ok && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("data directory %s is %w: %w; its files are left as they are; "+
			"if the cluster has other copies, start the node with an empty directory, and its replicas are rebuilt; "+
			"if it has none, shardd salvage --dir %[1]s shows what can be saved", d.path, ErrDamaged, what)
	}
	if outOfDescriptors(err) {
		return fmt.Errorf("%w; %s", err, descriptorAdvice)
	}
	return err
}

// asDamage classifies a failure to read the engine's files. All is damage but a refusal
// of the operating system, which says nothing about what the files hold.
func asDamage(file string, err error) error {
	errno, refused := errors.AsType[syscall.Errno](err)
	if _, known := errors.AsType[damage](err); err == nil || known || (refused && errno != syscall.ENOENT) {
		return err
	}
	return damagef("%s: %v", file, err)
}
