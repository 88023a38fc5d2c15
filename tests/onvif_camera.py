"""A stand-in for a camera, after the ONVIF Core and Media specifications and the WS-Security UsernameToken profile."""

import base64
import hashlib
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

ENVELOPE = """<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:tt="http://www.onvif.org/ver10/schema"
xmlns:tds="http://www.onvif.org/ver10/device/wsdl" xmlns:trt="http://www.onvif.org/ver10/media/wsdl"
xmlns:ter="http://www.onvif.org/ver10/error"><s:Body>{}</s:Body></s:Envelope>"""
REFUSAL = """<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:NotAuthorized</s:Value></s:Subcode>
</s:Code><s:Reason><s:Text xml:lang="en">Sender not Authorized</s:Text></s:Reason></s:Fault>"""
TIME = """<tds:GetSystemDateAndTimeResponse><tds:SystemDateAndTime><tt:DateTimeType>Manual</tt:DateTimeType>
<tt:DaylightSavings>false</tt:DaylightSavings><tt:UTCDateTime>
<tt:Time><tt:Hour>{0.hour}</tt:Hour><tt:Minute>{0.minute}</tt:Minute><tt:Second>{0.second}</tt:Second></tt:Time>
<tt:Date><tt:Year>{0.year}</tt:Year><tt:Month>{0.month}</tt:Month><tt:Day>{0.day}</tt:Day></tt:Date>
</tt:UTCDateTime></tds:SystemDateAndTime></tds:GetSystemDateAndTimeResponse>"""
SERVICES = """<tds:GetServicesResponse><tds:Service><tds:Namespace>http://www.onvif.org/ver10/media/wsdl</tds:Namespace>
<tds:XAddr>http://127.0.0.2:1/onvif/media</tds:XAddr><tds:Version><tt:Major>2</tt:Major><tt:Minor>6</tt:Minor>
</tds:Version></tds:Service></tds:GetServicesResponse>"""
PROFILE = """<trt:Profiles token="{0}"><tt:Name>{0}</tt:Name><tt:VideoEncoderConfiguration token="e{0}">
<tt:Name>e</tt:Name><tt:UseCount>1</tt:UseCount><tt:Encoding>H264</tt:Encoding>
<tt:Resolution><tt:Width>{1}</tt:Width><tt:Height>{2}</tt:Height></tt:Resolution><tt:Quality>4</tt:Quality>
</tt:VideoEncoderConfiguration></trt:Profiles>"""
STREAM = """<trt:GetStreamUriResponse><trt:MediaUri><tt:Uri>{}</tt:Uri>
<tt:InvalidAfterConnect>false</tt:InvalidAfterConnect><tt:InvalidAfterReboot>false</tt:InvalidAfterReboot>
<tt:Timeout>PT0S</tt:Timeout></trt:MediaUri></trt:GetStreamUriResponse>"""


class OnvifCamera(ThreadingHTTPServer):
    """Its clock is a day behind, and it names its services by an address at which nothing listens."""

    def __init__(self, user, password, profiles):
        """`profiles` has a width, a height and an address for each name."""

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.server.answer(ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(400 if body == REFUSAL else 200)
                self.send_header("Content-Type", "application/soap+xml")
                self.end_headers()
                self.wfile.write(ENVELOPE.format(body).encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self._login, self._profiles, self.host = (user, password), profiles, f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request):
        action, now = request.find("{*}Body")[0].tag.partition("}")[2], datetime.now(UTC) - timedelta(days=1)
        if action == "GetSystemDateAndTime":
            return TIME.format(now)
        if action == "GetServices":
            return SERVICES
        if not self._is_authorised(request, now):
            return REFUSAL
        if action == "GetProfiles":
            profiles = "".join(PROFILE.format(name, *facts) for name, facts in self._profiles.items())
            return f"<trt:GetProfilesResponse>{profiles}</trt:GetProfilesResponse>"
        return STREAM.format(escape(self._profiles[request.findtext(".//{*}ProfileToken")][2]))

    def _is_authorised(self, request, now):
        user, digest, nonce, created = (
            request.findtext(f".//{{*}}{name}") for name in ("Username", "Password", "Nonce", "Created")
        )
        if not (digest and abs(datetime.fromisoformat(created) - now) < timedelta(minutes=5)):
            return False
        expected = hashlib.sha1(base64.b64decode(nonce) + created.encode() + self._login[1].encode()).digest()
        return (user, base64.b64decode(digest)) == (self._login[0], expected)

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)
