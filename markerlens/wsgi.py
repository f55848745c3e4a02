from django.core.wsgi import get_wsgi_application

from markerlens.environment import configure_process

configure_process()
application = get_wsgi_application()
