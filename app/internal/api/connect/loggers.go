package connect

import (
	"log/slog"
	"maps"
	"net/http"
	"sluice/app/internal/api/rest"
	"strings"
	"sync"
	"time"
)

const (
	rootLogger = "root"
	maxLoggers = 1000
)

var levels = map[string]slog.Level{
	"ALL": slog.LevelDebug, "TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError, "OFF": slog.LevelError + 1,
}

// loggers stand for sluice's one log level, which is the most detailed of theirs.
type loggers struct {
	level *slog.LevelVar

	mu     sync.Mutex
	byName map[string]logger
}

type logger struct {
	Level        string `json:"level"`
	LastModified *int64 `json:"last_modified"`
}

func newLoggers(level *slog.LevelVar) *loggers {
	return &loggers{level: level, byName: map[string]logger{rootLogger: {Level: level.Level().String()}}}
}

func (l *loggers) list(*http.Request) (any, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.byName), nil
}

func (l *loggers) get(r *http.Request) (any, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, exists := l.byName[r.PathValue("name")]
	if !exists {
		return nil, rest.Failf(http.StatusNotFound, "Logger %s not found.", r.PathValue("name"))
	}
	return found, nil
}

func (l *loggers) set(r *http.Request) (any, error) {
	var request map[string]string
	if err := readBody(r, &request); err != nil {
		return nil, err
	}
	name, level := r.PathValue("name"), strings.ToUpper(request["level"])
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, known := levels[level]; {
	case level == "":
		return nil, rest.Failf(http.StatusBadRequest, "Desired 'level' parameter was not specified in request.")
	case !known:
		return nil, rest.Failf(http.StatusNotFound, "invalid log level '%s'.", request["level"])
	case name == rootLogger:
		clear(l.byName)
	case len(l.byName) >= maxLoggers:
		return nil, rest.Failf(http.StatusBadRequest, "There are %d loggers already; set the level of root, which clears them.", maxLoggers)
	}
	l.byName[name] = logger{level, new(time.Now().UnixMilli())}
	lowest := levels[level]
	for _, other := range l.byName {
		lowest = min(lowest, levels[other.Level])
	}
	l.level.Set(lowest)
	if strings.EqualFold(r.URL.Query().Get("scope"), "cluster") {
		return reply{code: http.StatusNoContent}, nil
	}
	return []string{name}, nil
}
