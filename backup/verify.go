package backup

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/base/sched"
)

// downloads is how many files are verified at once.
const downloads = 4

// VerifyOptions configures Verify.
type VerifyOptions struct {
	// ID, if set, limits the check to one backup and those that it builds on.
	ID string
	// Progress, if set, is called as the work goes on, one call at a time.
	Progress func(Progress)
}

// Verify reads every file of a store's complete backups, and returns those backups. It needs
// no cluster. Its error joins a DamageError for each file that is missing or altered.
func Verify(ctx context.Context, store Store, options VerifyOptions) ([]Info, error) {
	l, err := list(ctx, store)
	if err != nil {
		return nil, err
	}
	id, err := l.find(options.ID)
	if err != nil {
		return nil, err
	}
	var (
		manifests []*manifest
		unusable  error
	)
	if options.ID == "" {
		manifests, unusable = readAllManifests(ctx, l)
	} else {
		manifests, unusable = l.chain(ctx, id)
	}
	if err := errors.Join(unusable, verifyFiles(ctx, sched.Real{}, l, manifests, options.Progress)); err != nil {
		return nil, err
	}
	infos := make([]Info, len(manifests))
	for i, m := range manifests {
		infos[i] = m.info(l.size(m.ID))
	}
	return infos, nil
}

// readAllManifests returns those that can be read, and what is wrong with any of them.
func readAllManifests(ctx context.Context, l *listing) (manifests []*manifest, problems error) {
	for _, id := range l.complete() {
		m, err := readManifest(ctx, l.store, id)
		if err == nil {
			manifests = append(manifests, m)
			err = l.checkBase(m)
		}
		problems = errors.Join(problems, err)
	}
	return manifests, problems
}

// verifyFiles checks the data files of some backups. It goes on past damage, but not past
// a store that fails.
func verifyFiles(ctx context.Context, rt sched.Runtime, l *listing, manifests []*manifest, report func(Progress)) error {
	type located struct {
		*dataFile
		in *manifest
	}
	var (
		files []located
		total int64
	)
	for _, m := range manifests {
		for _, f := range m.Files {
			files = append(files, located{f, m})
			total += f.Size
		}
	}
	if len(files) == 0 {
		return nil
	}
	progress := newTally(Verifying, total, report)
	damage := make([]error, len(files))
	failure := sched.Each(rt, len(files), downloads, func(i int) error {
		f := files[i]
		err := l.checkListed(f.in, f.dataFile)
		if err == nil {
			_, err = readData(ctx, l.store, f.in, f.dataFile)
		}
		progress.add(f.Keys, f.Size)
		if errors.Is(err, ErrDamaged) {
			damage[i] = err
			return nil
		}
		return err
	})
	return errors.Join(append(damage, failure)...)
}
