package api

import (
	"net/http"

	"sluice/app/internal/operate"
)

// HandleHandovers adds the routes that take positions from another program, and give them back.
func (s *Server) HandleHandovers() {
	s.handleOwn(http.MethodPost, "offsets/import", call(s, body[operate.Handover], (*operate.Operator).ImportOffsets))
	s.handleOwn(http.MethodPost, "offsets/export", call(s, body[operate.Handover], (*operate.Operator).ExportOffsets))
}
