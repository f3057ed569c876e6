package assemble

import (
	"errors"

	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
)

func (a *Assembly) httpSource(*config.HTTP) (pipeline.Source, error) {
	return nil, errors.ErrUnsupported
}
