package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// List describes the backups of a store, oldest first. It reads only their manifests.
func List(ctx context.Context, store Store) ([]Info, error) {
	l, err := list(ctx, store)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, len(l.ids))
	for i, id := range l.ids {
		infos[i] = Info{ID: id, Size: l.size(id), Incomplete: l.incomplete(id)}
		if infos[i].Incomplete {
			continue
		}
		m, err := readManifest(ctx, store, id)
		switch {
		case err == nil:
			infos[i] = m.info(l.size(id))
		case errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat):
			infos[i].Err = err
		default:
			return nil, err
		}
	}
	return infos, nil
}

// listing is the files that a store had at one time.
type listing struct {
	store Store
	// ids is oldest first.
	ids []string
	// objects has each backup's files, by its ID and then by their whole names.
	objects map[string]map[string]Object
}

func list(ctx context.Context, store Store) (*listing, error) {
	objects, err := store.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the backups in %s: %w", store, err)
	}
	l := &listing{store: store, objects: map[string]map[string]Object{}}
	for _, object := range objects {
		id, _, inside := strings.Cut(object.Name, "/")
		if !inside || !idPattern.MatchString(id) {
			continue
		}
		if l.objects[id] == nil {
			l.objects[id] = map[string]Object{}
		}
		l.objects[id][object.Name] = object
	}
	l.ids = slices.SortedFunc(maps.Keys(l.objects), compareIDs)
	return l, nil
}

// sequence returns the number that begins a well-formed ID.
func sequence(id string) uint64 {
	digits, _, _ := strings.Cut(id, "-")
	n, _ := strconv.ParseUint(digits, 10, 64)
	return n
}

func compareIDs(a, b string) int {
	return cmp.Or(cmp.Compare(sequence(a), sequence(b)), cmp.Compare(a, b))
}

// nextID returns an ID above all others. Its random part keeps concurrent backups apart.
func (l *listing) nextID(random uint32) string {
	var last uint64
	if len(l.ids) > 0 {
		last = sequence(l.ids[len(l.ids)-1])
	}
	return fmt.Sprintf("%06d-%08x", last+1, random)
}

func (l *listing) incomplete(id string) bool {
	_, marked := l.objects[id][id+"/"+incompleteName]
	return marked
}

// complete returns the IDs of the backups that have been committed, oldest first.
func (l *listing) complete() []string { return slices.DeleteFunc(slices.Clone(l.ids), l.incomplete) }

func (l *listing) size(id string) (size int64) {
	for _, object := range l.objects[id] {
		size += object.Size
	}
	return size
}

// find returns id if it names a complete backup. An empty one stands for the latest.
func (l *listing) find(id string) (string, error) {
	complete := l.complete()
	switch {
	case len(complete) == 0:
		return "", fmt.Errorf("%w: %s holds no complete backup", ErrNoBackup, l.store)
	case id == "":
		return complete[len(complete)-1], nil
	case l.incomplete(id):
		return "", fmt.Errorf("%w: backup %s in %s was never finished", ErrNoBackup, id, l.store)
	case !slices.Contains(complete, id):
		return "", fmt.Errorf("%w: %s holds no backup %q; its latest is %s", ErrNoBackup, l.store, id, complete[len(complete)-1])
	default:
		return id, nil
	}
}

// checkBase returns an error unless the base of an incremental backup is there.
func (l *listing) checkBase(m *manifest) error {
	if m.Base == "" || (l.objects[m.Base] != nil && !l.incomplete(m.Base)) {
		return nil
	}
	return damaged(l.store, m.Base+"/"+manifestName, fmt.Sprintf("is missing, and incremental backup %s builds on it", m.ID))
}

// checkListed returns an error unless a data file is there, and has its size.
func (l *listing) checkListed(m *manifest, f *dataFile) error {
	name := m.nameOf(f)
	object, ok := l.objects[m.ID][name]
	switch {
	case !ok:
		return damaged(l.store, name, "is missing")
	case object.Size != f.Size:
		return damaged(l.store, name, fmt.Sprintf("has %d bytes, and was written with %d", object.Size, f.Size))
	default:
		return nil
	}
}

// checkAllListed is checkListed for every file of some backups.
func (l *listing) checkAllListed(manifests ...*manifest) error {
	for _, m := range manifests {
		for _, f := range m.Files {
			if err := l.checkListed(m, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// chain reads the manifests of a backup and of all that it builds on.
func (l *listing) chain(ctx context.Context, id string) (c chain, err error) {
	for id != "" {
		m, err := readManifest(ctx, l.store, id)
		if err != nil {
			return nil, err
		}
		if err := l.checkBase(m); err != nil {
			return nil, err
		}
		c = append(c, m)
		id = m.Base
	}
	return c, nil
}
