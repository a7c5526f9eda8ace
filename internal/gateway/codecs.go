package gateway

import (
	"bytes"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// These codecs replace the library's, to count a request's items before they take memory.

var errTooManyItems = fmt.Errorf("a request has more than %d items; send fewer at a time", maxItems)

type binaryCodec struct{}

func (binaryCodec) Name() string { return "proto" }

func (binaryCodec) Marshal(m any) ([]byte, error) { return proto.Marshal(m.(proto.Message)) }

// Unmarshal counts only the fields of the request itself, since none of its parts has a list.
func (binaryCodec) Unmarshal(data []byte, m any) error {
	for rest, fields := data, 0; len(data) > maxItems && len(rest) > 0; fields++ {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if fields > maxItems {
			return errTooManyItems
		}
		rest = rest[size:]
	}
	return proto.Unmarshal(data, m.(proto.Message))
}

// countItems returns the length of all of a request's lists together.
func countItems(q proto.Message) (count int) {
	for field, value := range q.ProtoReflect().Range {
		if field.IsList() {
			count += value.List().Len()
		}
	}
	return count
}

// jsonCodec also refuses unknown fields, since a misspelled bound or condition must not be taken
// for an absent one.
type jsonCodec struct{ name string }

func (c jsonCodec) Name() string { return c.name }

func (jsonCodec) Marshal(m any) ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.(proto.Message))
}

func (jsonCodec) Unmarshal(data []byte, m any) error {
	const commasPerItem = 5 // a scan has that many fields, and base64 has no comma
	if bytes.Count(data, []byte(",")) > commasPerItem*maxItems {
		return errTooManyItems
	}
	if err := protojson.Unmarshal(data, m.(proto.Message)); err != nil {
		return err
	}
	if countItems(m.(proto.Message)) > maxItems {
		return errTooManyItems
	}
	return nil
}
