"""The backend that compiles its inner loops for this processor, through LLVM."""
