package main

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// group is the one Raft group of this program. A host can run thousands.
const group multiraft.GroupID = 1

// users is the engine keys of the group's data.
var users = store.Extent{Lower: []byte("user/tenant-0001/"), Upper: []byte("user/tenant-00010")}

func userKey(id uint64) []byte { return binary.BigEndian.AppendUint64(slices.Clone(users.Lower), id) }

// command is the data of an entry. Applying one twice does no harm, so it may be proposed again.
type command struct {
	// Users sets names by ID.
	Users map[uint64]string
	// To, if set, is the next membership. It applies only if From is the present one.
	From, To multiraft.Members
}

// state is what a replica needs in order to restart. It is stored with the data that it describes.
type state struct {
	Applied multiraft.Position
	Members multiraft.Members
}

// loadState reports whether the engine holds a replica of the group.
func loadState(engine store.Engine) (s state, found bool, err error) {
	view := store.NewView(engine)
	found = store.Load(view, store.AppliedKey(group), &s)
	return s, found, view.Close()
}

// machine is the state machine: a table of users' names.
type machine struct {
	engine store.Engine
	// setMembers is called on the host's loop, for each change of membership that has applied.
	setMembers func(multiraft.Members)
}

// Apply implements multiraft.StateMachine. It runs on the host's apply stage.
func (m *machine) Apply(work []multiraft.Committed) (done func(), err error) {
	s, _, err := loadState(m.engine)
	if err != nil {
		return nil, err
	}
	var steps []multiraft.Members
	batch := m.engine.NewBatch()
	for _, run := range work {
		for _, entry := range run.Entries {
			s.Applied = entry.Position
			if len(entry.Data) == 0 { // it is Raft's own
				continue
			}
			var c command
			if err := json.Unmarshal(entry.Data, &c); err != nil {
				return nil, err
			}
			for id, name := range c.Users {
				batch.Set(userKey(id), []byte(name), nil)
			}
			if c.To != nil && slices.Equal(c.From, s.Members) {
				s.Members = c.To
				steps = append(steps, c.To)
			}
		}
	}
	store.Save(batch, store.AppliedKey(group), &s)
	done = func() {
		for _, members := range steps {
			m.setMembers(members)
		}
	}
	return done, batch.Commit(false) // the log can replay it, so it needs no sync
}

// contents is all that a replica holds at one position, which is what a snapshot carries.
type contents struct {
	state state
	users store.Records
}

// readContents reads through one view, so the state and the data agree.
func readContents(engine store.Engine) (contents, error) {
	c := contents{users: store.Records{}}
	view := store.NewView(engine)
	store.Load(view, store.AppliedKey(group), &c.state)
	for key, name := range view.All(users) {
		c.users.Set(key, name, nil)
	}
	return c, view.Close()
}

// install replaces all of a replica at once: its data, its state and Raft's records.
func (c contents) install(engine store.Engine, raftRecords store.Records) error {
	store.Save(raftRecords, store.AppliedKey(group), &c.state)
	ingestion := store.NewIngestion(engine)
	defer ingestion.Discard()
	err := cmp.Or(ingestion.ReplaceWith(store.ReplicaExtent(group), raftRecords), ingestion.ReplaceWith(users, c.users))
	if err != nil {
		return err
	}
	return ingestion.Commit()
}
