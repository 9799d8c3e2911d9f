"""What any reader or writer needs: opening, blaming, parsing numbers and atomic output."""
