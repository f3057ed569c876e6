package assemble

import (
	"context"
	"errors"

	"sluice/app/internal/record"
)

// codecs make what one lane reads and writes with. An encoder is needed only if the sink takes bytes.
type codecs struct {
	keyDecoder, valueDecoder func() record.Decoder
	keyEncoder, valueEncoder func() record.Encoder
	// keysDiffer and valuesDiffer say that the sink's format is not the source's, so that even an
	// untouched key or value must be written anew.
	keysDiffer, valuesDiffer bool
}

func (a *Assembly) codecs(context.Context) (codecs, error) { return codecs{}, errors.ErrUnsupported }
