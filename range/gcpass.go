package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

const (
	// gcCommandBytes is the size of Garbage at which a GC command is full.
	gcCommandBytes = 128 << 10
	// Every range deletion slows the engine's reads, so an extent must replace more than
	// extentVersions versions of one key, or more than extentBytes of a command.
	extentVersions = 32
	extentBytes    = 16 << 10
)

// FindGarbage makes one pass over a range, as a view holds it, and gives emit the commands
// that collect its garbage. With a zero threshold nothing is garbage, and the pass only
// counts the range's size. It reads the whole range, so it belongs in a background task.
func FindGarbage(v *store.View, s *State, threshold AgeMark, emit func(GC) error) error {
	pass := gcPass{
		threshold:  threshold.MaxWriteTS,
		tombstones: s.RangeTombstones,
		command: GC{
			Generation: s.Desc.Generation,
			Threshold:  threshold,
			Quiet:      s.MaxWriteTS == threshold.MaxWriteTS && !s.Locked,
		},
	}
	flush := func() error {
		if err := v.Err(); err != nil {
			return err
		}
		return emit(pass.takeCommand())
	}
	for key, ver := range v.VersionInfos(s.Desc.Span) {
		if !bytes.Equal(key, pass.key) {
			pass.endKey()
			if pass.run == nil && len(pass.command.Garbage) >= gcCommandBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			pass.beginKey(key)
		}
		pass.visit(ver)
	}
	pass.endKey()
	pass.endRun(s.Desc.Span.End)
	pass.command.Last = true
	pass.command.Bytes = pass.totalBytes - s.Bytes
	pass.command.GarbageBytes = pass.youngGarbageBytes - s.GarbageBytes
	return flush()
}

// gcPass is the state of FindGarbage. It visits keys in order, and each key's versions
// newest first.
type gcPass struct {
	threshold  kv.Timestamp
	tombstones mvcc.RangeTombstones
	// command is the one being filled.
	command GC

	totalBytes int64
	// youngGarbageBytes is the size of the garbage that is too young to be collected.
	youngGarbageBytes int64

	// key is the key being visited, and versions counts its versions so far.
	key      []byte
	versions int
	// shadowed is set once a version up to the threshold has been met, which hides all
	// older ones from every permitted read.
	shadowed bool
	// garbageCount counts the key's garbage versions, and garbage has the timestamps of the
	// first extentVersions of them.
	garbageCount int
	garbage      []kv.Timestamp

	// run is set while consecutive keys are nothing but garbage.
	run *garbageRun
}

// garbageRun is consecutive keys of a quiet range that are nothing but garbage.
type garbageRun struct {
	start []byte
	// offset is where the run's keys begin in the command's Garbage.
	offset int
	// long is set once the run is worth deleting as one extent, in place of those keys.
	long bool
}

func (p *gcPass) beginKey(key []byte) {
	p.key = append(p.key[:0], key...)
	p.versions = 0
	p.shadowed = false
	p.garbageCount = 0
	p.garbage = p.garbage[:0]
}

// visit classifies the current key's next version.
func (p *gcPass) visit(ver store.VersionInfo) {
	old := !p.threshold.Less(ver.TS)
	p.totalBytes += ver.Size
	switch {
	case old && (p.shadowed || ver.Tombstone || ver.TS.Less(p.tombstones.DeletedAt(p.key, p.threshold))):
		p.command.Freed += ver.Size
		p.garbageCount++
		if p.garbageCount <= extentVersions {
			p.garbage = append(p.garbage, ver.TS)
		}
	case p.versions > 0 || ver.Tombstone:
		p.youngGarbageBytes += ver.Size
	}
	p.versions++
	p.shadowed = p.shadowed || old
}

// endKey adds the current key's garbage to the command.
func (p *gcPass) endKey() {
	allGarbage := p.garbageCount > 0 && p.garbageCount == p.versions
	if !allGarbage || !p.command.Quiet {
		p.endRun(p.key)
	} else if p.run == nil {
		p.run = &garbageRun{start: bytes.Clone(p.key), offset: len(p.command.Garbage)}
	}
	switch {
	case p.run != nil && (p.run.long || len(p.command.Garbage)-p.run.offset > extentBytes):
		p.run.long = true
		p.command.Garbage = p.command.Garbage[:p.run.offset]
	case p.garbageCount > extentVersions:
		p.addGarbage(store.VersionExtent(p.key, p.garbage[0]))
	default:
		for _, ts := range p.garbage {
			p.addGarbage(store.Extent{Lower: store.VersionKey(p.key, ts)})
		}
	}
}

// endRun ends the current run, if there is one, just before a key.
func (p *gcPass) endRun(end []byte) {
	if p.run != nil && p.run.long {
		p.addGarbage(store.UserExtent(kv.Span{Start: p.run.start, End: end}))
	}
	p.run = nil
}

// addGarbage adds an extent to the command, or one engine key if it has no upper bound.
func (p *gcPass) addGarbage(e store.Extent) {
	p.command.Garbage = wire.AppendBytes(p.command.Garbage, e.Lower)
	p.command.Garbage = wire.AppendBytes(p.command.Garbage, e.Upper)
}

// takeCommand returns the command that has been filled, and starts the next.
func (p *gcPass) takeCommand() GC {
	full := p.command
	p.command.Garbage = nil
	p.command.Freed = 0
	return full
}
