package api

import "sluice/app/internal/operate"

// HandleHandovers adds the routes that take positions from another program, and give them back.
func (s *Server) HandleHandovers() {
	s.Handle("POST "+prefix+"offsets/import", call(s, body[operate.Handover], (*operate.Operator).ImportOffsets))
	s.Handle("POST "+prefix+"offsets/export", call(s, body[operate.Handover], (*operate.Operator).ExportOffsets))
}
