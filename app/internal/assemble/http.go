package assemble

import (
	"sluice/app/internal/config"
	"sluice/app/internal/pipeline"
	"sluice/app/internal/source/http"
)

func (a *Assembly) httpSource(settings *config.HTTP) (pipeline.Source, error) {
	return http.New(settings, a.Settings.Name, a.Env.Replica), nil
}
