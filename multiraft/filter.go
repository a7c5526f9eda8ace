package multiraft

import pb "go.etcd.io/raft/v3/raftpb"

// FilterFrame returns a frame with only the messages that keep accepts. It lets a
// [Transport] trace Raft's traffic, or lose that of one group.
func FilterFrame(data []byte, keep func(GroupID, *pb.Message) bool) ([]byte, error) {
	f, err := decodeFrame(data)
	if err != nil {
		return nil, err
	}
	filtered := f.append(make([]byte, 0, len(data)))
	for _, e := range f.envelopes {
		if keep(e.group, &e.msg) {
			filtered = appendEnvelope(filtered, e.kind, e.group, e.unneeded, &e.msg)
		}
	}
	return filtered, nil
}
