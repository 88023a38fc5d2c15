"""Says in words why a connection failed."""

import socket
import ssl


def connection_cause(error: BaseException) -> str | None:
    """Never with the address, which may hold a password. None if it is no error of the system's."""
    match error:
        case ssl.SSLCertVerificationError():
            return f"its certificate is refused: {error.verify_message.rstrip('.')}"
        case ssl.SSLError():
            return "that port does not speak TLS"
        case socket.gaierror():
            return "no host has that name"
        case ConnectionRefusedError():
            return "nothing listens at that port"
        case TimeoutError():
            return "it does not answer"
        case OSError(strerror=str(cause)):
            return cause
    return None
