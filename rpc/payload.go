package rpc

import "github.com/shardd/shardd/internal/base/wire"

// sharedBytes is the size from which a body is sent from where it lies, in place of being copied
// into its frame.
const sharedBytes = 8 << 10

// payloadBuilder packs the calls of a frame into parts, which are sent one after another. Large
// bodies become parts of their own, and so must not be changed afterwards.
type payloadBuilder struct {
	parts [][]byte
	// tail is the part that is being appended to.
	tail []byte
}

// copiedBytes is how much of a body a payloadBuilder copies.
func copiedBytes(body []byte) int {
	if len(body) >= sharedBytes {
		return 0
	}
	return len(body)
}

// appendBody has the effect of wire.AppendBytes.
func (p *payloadBuilder) appendBody(body []byte) {
	if len(body) < sharedBytes {
		p.tail = wire.AppendBytes(p.tail, body)
		return
	}
	ended := wire.AppendLength(p.tail, len(body))
	p.parts = append(p.parts, ended, body)
	p.tail = ended[len(ended):]
}

func (p *payloadBuilder) finish() [][]byte { return append(p.parts, p.tail) }
