from playwright.sync_api import sync_playwright

from tests.support.servers import find_program


def test_the_docs_page_tries_a_route_with_nothing_from_another_host(live_server, api):
    chromium, asked, errors = find_program("chromium"), [], []
    api.force_login(api.user)
    login = {"name": "sessionid", "value": api.cookies["sessionid"].value, "url": live_server.url}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.context.add_cookies([login])
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(f"{live_server.url}/api/v1/docs/")
        page.click("#operations-users-users_me_retrieve .opblock-summary-control")
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        assert '"curator"' in page.inner_text(".live-responses-table .highlight-code")
    assert errors == []
    assert all(url.startswith((live_server.url, "data:")) for url in asked)
