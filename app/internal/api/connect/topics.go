package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

const topicsVersion = 1

// usedTopics is what the state store holds of the topics that a connector has used.
type usedTopics struct {
	Version int      `json:"version"`
	Topics  []string `json:"topics"`
}

// topicsKey is in hex, since daprd refuses some characters in a key.
func topicsKey(name string) string { return fmt.Sprintf("{sluice}connect-topics/%x", name) }

func decodeTopics(stored []byte) (usedTopics, error) {
	used := usedTopics{Version: topicsVersion, Topics: []string{}}
	if stored != nil && (json.Unmarshal(stored, &used) != nil || used.Version != topicsVersion) {
		return used, fmt.Errorf("the stored list of topics is not of version %d; reset it", topicsVersion)
	}
	return used, nil
}

func (s *Server) topics(r *http.Request) (any, error) {
	if s.Documents == nil {
		return nil, s.Unusable
	}
	name := r.PathValue("name")
	stored, err := s.Documents.Load(r.Context(), topicsKey(name))
	if err != nil {
		return nil, err
	}
	used, err := decodeTopics(stored)
	return map[string]any{name: map[string]any{"topics": used.Topics}}, err
}

func (s *Server) resetTopics(r *http.Request) (any, error) {
	if s.Documents == nil {
		return nil, s.Unusable
	}
	return reply{code: http.StatusAccepted}, s.forgetTopics(r.Context(), r.PathValue("name"))
}

func (s *Server) forgetTopics(ctx context.Context, name string) error {
	return s.Documents.Update(ctx, topicsKey(name), func([]byte) ([]byte, error) { return nil, nil })
}

func (s *Server) noteTopics(ctx context.Context, name string, topics []string) error {
	return s.Documents.Update(ctx, topicsKey(name), func(stored []byte) ([]byte, error) {
		used, err := decodeTopics(stored)
		if err != nil {
			return nil, err
		}
		used.Topics = slices.Compact(slices.Sorted(slices.Values(append(used.Topics, topics...))))
		return json.Marshal(used)
	})
}
